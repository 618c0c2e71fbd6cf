"""The default imputation model, and fills, intervals and draws from any model."""
