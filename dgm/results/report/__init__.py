"""A run or a comparison as a web page. What variants and models wrote reaches it only as text."""
