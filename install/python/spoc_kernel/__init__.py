"""The Python side of spoc's wheel. The kernel itself is the program `spoc`."""
