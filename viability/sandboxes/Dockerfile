# The default image on a host that is not Linux, and a starting point for your own.
# dgm needs only /bin/sh and Python 3.8 or later in an image. It runs as a user with no account,
# on a read-only root, so install everything system-wide.
ARG BASE=python:3.12-slim
FROM ${BASE}

# Add your problem's dependencies here, for example:
# RUN pip install --no-cache-dir numpy scipy

LABEL org.opencontainers.image.title="dgm sandbox"
