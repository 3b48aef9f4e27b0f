"""This package turns the workspace's views into the text, tables and charts that screens show."""
