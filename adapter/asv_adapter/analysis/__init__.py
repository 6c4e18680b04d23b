"""Statistics, bisection and sampling plans. Pure: no I/O and no clock."""
