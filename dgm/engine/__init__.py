"""The one loop behind every way in, and what it needs to schedule, stop and resume."""
