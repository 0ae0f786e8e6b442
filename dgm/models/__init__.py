"""Talks to models.

A run's `Models` give each user a `Model`, whose answers come from a `Client` or from a `Replay`.
Sandboxed code asks through the `Gateway`, within its job's `Allowance`. Every call first reserves
room on the run's `Meter`.
"""
