"""This package compares slices: which words changed in use, how one word fares over time, and keywords."""
