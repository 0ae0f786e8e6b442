"""Carries out the engine's jobs: in this process, on threads, or on a cluster."""
