#!/bin/sh
# Prints the latest of the versions on standard input, one a line.
sort | tail -n 1
