"""Reducing a mixture to fewer components."""
