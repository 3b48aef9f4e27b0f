"""Runs tasks in containers, through the program `docker` or `podman`."""
