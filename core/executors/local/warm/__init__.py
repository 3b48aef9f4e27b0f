"""Starts attempts as forks of a warm process: a Python process that has already imported their code.

`client.py` runs in the engine. The other modules run in the warm process and in its forks.
"""
