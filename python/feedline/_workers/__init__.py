"""Worker processes for users' Python.

The trainer forks once at the start of a pass. That copy, the template, starts the workers, and replaces those
that die. So nothing has to be picklable, every worker sees the program as it was at that moment, and no
worker is forked from a process with threads.
"""
