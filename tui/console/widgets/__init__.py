"""This package holds the widgets that the screens share."""
