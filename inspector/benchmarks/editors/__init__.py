"""Scoring editors on CounterFact, zsRE and KnowEdit."""
