def priority(item: int, room: int) -> float:
    """Rate a bin with `room` left as a place for `item`. The highest rating wins."""
    return item - room
