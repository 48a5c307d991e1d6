"""This package compares slices and groups: which words changed in use, how one word fares over time, and keywords."""
