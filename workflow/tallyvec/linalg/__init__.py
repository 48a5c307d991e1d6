"""This package does linear algebra, as tasks, on matrices that need not fit in memory. It knows no stage."""
