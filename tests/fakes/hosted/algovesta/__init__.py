"""AlgoVesta, after its published documentation. Prices, fills and backtest figures are made up."""
