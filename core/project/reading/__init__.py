"""The steps by which `loading` turns the files into definitions, and finds their mistakes."""
