"""Gaussians, mixtures and canonical forms, and conditioning rows on their observed cells."""
