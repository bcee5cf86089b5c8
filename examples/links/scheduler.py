"""A scheduler team whose forecaster goes wrong in five ways. Run it: python examples/links/scheduler.py

A monitor measures each zone's load, a forecaster predicts each zone's share of the next traffic, and a load balancer
sets its weights from that. When the balancer cannot rely on a forecast, it falls back on the monitor's figures.
"""

import secrets
import time
from dataclasses import dataclass

from longshadow.link import Channel, Link, LinkError

LOAD = {"east": 40, "west": 40, "north": 20}


@dataclass
class Forecast:
    shares: dict[str, float]


def is_sane(forecast: Forecast) -> None:
    total = sum(forecast.shares.values())
    if not abs(total - 1) < 0.01:
        raise ValueError(f"the shares add up to {total:.2f}")


class Forecaster:
    def __init__(self, secret: bytes) -> None:
        self.fault = ""
        self.link = Link(
            "forecaster",
            secret=secret,
            keep_sent=8,
            store=":memory:",
            # Staged for the example. Left out, these are the real clock and the real memory pressure.
            clock=lambda: time.time() - (120 if self.fault == "stale" else 0),
            pressure=lambda: "high" if self.fault == "short of memory" else "normal",
        )

    def forecast(self) -> bytes:
        shares = {"east": 0.5, "west": 0.3, "north": 0.2}
        shares |= {"half updated": {"east": 0.9}, "lost a zone": {"north": float("nan")}}.get(self.fault, {})
        data = self.link.seal(Forecast(shares), to="balancer", channel="forecast")
        return data[:-1] + bytes([data[-1] ^ 1]) if self.fault == "bit flipped" else data

    def resend(self, request: bytes) -> bytes | None:
        return self.link.open_resend(request).original


def choose_weights(balancer: Link, forecaster: Forecaster, load: dict[str, int]) -> tuple[dict[str, float], str]:
    fallback = {zone: amount / sum(load.values()) for zone, amount in load.items()}
    source = "forecast"
    try:
        message = balancer.open(forecaster.forecast(), channel="forecast", into=Forecast)
    except LinkError as error:
        request = balancer.ask_resend(error) if error.damaged else None
        if not (again := request and forecaster.resend(request)):
            return fallback, f"fallback: {error}"
        message, source = balancer.open(again, channel="forecast", into=Forecast), f"forecast, resent: {error}"
    if message.advisory:
        return fallback, f"fallback: the forecast is only advisory (pressure {message.pressure})"
    return message.payload.shares, source


def main() -> None:
    secret = secrets.token_bytes(32)
    forecaster, channels = Forecaster(secret), {"forecast": Channel(check=is_sane, max_age=30, senders=["forecaster"])}
    # In memory, so that each run starts afresh. Leave `store` out, and `longshadow links` shows the links.
    balancer = Link("balancer", secret=secret, channels=channels, store=":memory:")
    with balancer, forecaster.link, Link("monitor", secret=secret) as monitor:
        for fault in ("healthy", "bit flipped", "half updated", "stale", "short of memory", "lost a zone", "healthy"):
            forecaster.fault = fault
            load = balancer.open(monitor.seal(LOAD, to="balancer", channel="load"), channel="load").payload
            weights, why = choose_weights(balancer, forecaster, load)
            shown = " ".join(f"{zone} {weights[zone]:.0%}" for zone in LOAD)
            print(f"{fault:16} {shown}  trust {balancer.health()['forecaster'].trust:.2f}  {why}")


if __name__ == "__main__":
    main()
