"""Reading runs, finished or live. Nothing here writes to one."""
