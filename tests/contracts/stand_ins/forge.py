"""A stand-in for the `alpha-forge` binary. A backtest lasts while the folder given first has a file `hold`."""

import json
import sys
import time
from pathlib import Path

STRATEGY = {"strategy_id": "sma_cross", "name": "SMA crossover"}
RESULT = {"result_id": "run_1", "strategy_id": "sma_cross", "sharpe_ratio": 1.37}


def answer(folder, arguments):
    match arguments:
        case ["system", "doctor"]:
            return {"version": "1.0.0", "license": {"plan": "free", "authenticated": True}}
        case ["strategy", "list"]:
            return {"strategies": [STRATEGY]}
        case ["strategy", "show", "sma_cross"]:
            return STRATEGY | {"parameters": {"fast": 10, "slow": 50}}
        case ["backtest", "list"]:
            return {"results": [RESULT]}
        case ["backtest", "report", "run_1"]:
            return RESULT
        case ["backtest", "run", _, "--strategy", "sma_cross", *_]:
            while (folder / "hold").exists():
                time.sleep(0.02)
            return RESULT
        case ["strategy", "show", _] | ["backtest", "run", *_]:
            return {"error": "No such strategy.", "code": "strategy_not_found"}
    return {"error": f"Unknown command: {arguments}", "code": "usage"}


if __name__ == "__main__":
    reply = answer(Path(sys.argv[1]), [word for word in sys.argv[2:] if word != "--json"])
    sys.stdout.write(json.dumps(reply))
    sys.exit("code" in reply)
