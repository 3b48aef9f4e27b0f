"""Turns a dbt project into nodes, when the files of a project are read."""
