"""Builds one node of a dbt project, in a fork of a warm dbt process or with a dbt command of its own.

`forked.py` and all that it imports run in dbt's Python, which has only the standard library and dbt's
own dependencies.
"""
