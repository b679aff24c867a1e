"""A stand-in for Alpaca's trading API, on loopback."""

from aiohttp import web

from tests.fakes.serving import Served

KEY, SECRET = "PKTEST7Q2M9X4B1Z8R5W", "s3cr3tA9x7Lq2Vm5Tz8Kd1Rw4Hy6Bn0Pc"


class Alpaca(Served):
    def __init__(self):
        self.orders, self.sales = [], []
        self.prices, self.equity, self.is_open = {"AAPL": 230.5, "SPY": 600}, "40000", True
        app = web.Application(middlewares=[_signed_in])
        app.router.add_get("/v2/account", self._account)
        app.router.add_get("/v2/clock", self._clock)
        app.router.add_get("/v2/stocks/trades/latest", self._latest_trades)
        app.router.add_post("/v2/orders", self._order)
        app.router.add_delete("/v2/positions/{symbol}", self._close_position)
        super().__init__(app)

    def launcher(self):
        """Python that runs the real server against this API. The server has no setting for its address."""
        return (
            "from alpaca_mcp_server import cli, server;"
            f"server.TRADING_API_BASE_URLS.update(paper='{self.url}', live='{self.url}');"
            f"server.MARKET_DATA_BASE_URL = '{self.url}';"
            f"assert server._get_trading_base_url() == '{self.url}';"
            "cli.main()"
        )

    async def _account(self, request):
        return web.json_response({"status": "ACTIVE", "cash": "4321.09", "equity": self.equity})

    async def _clock(self, request):
        times = dict.fromkeys(("timestamp", "next_open", "next_close"), "2027-01-06T10:00:00-05:00")
        return web.json_response(times | {"is_open": self.is_open})

    async def _latest_trades(self, request):
        """A symbol that it does not know is left out."""
        trade = {"t": "2027-01-06T15:00:00.36Z", "x": "Q", "s": 100, "c": ["@"], "i": 826, "z": "C"}
        known = self.prices.keys() & request.query["symbols"].split(",")
        return web.json_response({"trades": {symbol: trade | {"p": self.prices[symbol]} for symbol in known}})

    async def _close_position(self, request):
        """It sells, and then its gateway loses the answer."""
        self.sales.append((request.match_info["symbol"], request.query.get("qty")))
        return web.Response(status=504, text="upstream request timeout")

    async def _order(self, request):
        order = await request.json()
        amounts = [order[name] for name in ("qty", "notional") if name in order]
        if len(amounts) != 1 or not isinstance(amounts[0], str):
            return web.json_response({"message": "give qty or notional, as a string"}, status=422)
        if order.get("client_order_id") in [each["client_order_id"] for each in self.orders]:
            return web.json_response({"message": "client_order_id must be unique"}, status=422)
        if order["symbol"] not in ("AAPL", "SPY"):
            return web.json_response({"message": "asset not found"}, status=422)
        self.orders.append({"client_order_id": f"made-by-alpaca-{len(self.orders)}", **order})
        return web.json_response(self.orders[-1] | {"id": f"order-{len(self.orders)}", "status": "accepted"})


@web.middleware
async def _signed_in(request, handler):
    if (request.headers.get("APCA-API-KEY-ID"), request.headers.get("APCA-API-SECRET-KEY")) != (KEY, SECRET):
        return web.json_response({"message": "unauthorized"}, status=401)
    return await handler(request)
