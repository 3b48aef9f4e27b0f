"""From what another scheduler has to new project files."""
