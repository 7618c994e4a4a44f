"""Runs stacks of convolutions over time on windows of a fixed size, so that a new length sets nothing up.

nodes -> lift -> layers -> simplify -> plan -> segments -> loop and body -> nodes
"""
