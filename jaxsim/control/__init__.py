"""Scripted inputs and pilots."""
