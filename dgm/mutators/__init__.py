"""The ways to make a child: an agent command, the parent's own code, or a model."""
