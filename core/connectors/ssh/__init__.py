"""Runs tasks on another host, through the OpenSSH client."""
