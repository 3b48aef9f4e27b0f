"""Splits SQL, fills in its parameters and finds its tables."""

import time

IMPORTED_AT = time.time()  # This process may not run the code of a source file that has changed since.
