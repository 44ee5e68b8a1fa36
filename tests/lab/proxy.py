"""A real HTTP proxy: tinyproxy."""

import re

from .site import Site


class Proxy:
    """`url` holds the credentials, `bare_url` does not. With password=None it asks for none."""

    def __init__(
        self,
        site: Site,
        user: str = "proxyuser",
        password: str | None = "proxy-secret",
        idle_timeout: int = 600,
    ):
        self.user, self.password = user, password
        self.port = site.free_port()
        place = f"{site.name_for('proxy')}:{self.port}"
        self.bare_url = f"http://{place}"
        self.url = f"http://{user}:{password}@{place}" if password else self.bare_url
        config = site.new_path("tinyproxy.conf")
        config.write_text(
            f"Listen {site.address}\nPort {self.port}\nTimeout {idle_timeout}\nLogLevel Connect\n"
            + (f"BasicAuth {user} {password}\n" if password else "")
        )
        self.process = site.spawn(["tinyproxy", "-d", "-c", config])
        self.process.wait_until(lambda: site.accepts(self.port), 30, "tinyproxy to listen")

    def requests(self) -> list[str]:
        """What it was asked, refusals included, such as "CONNECT hub.lab.test:8443"."""
        return re.findall(r"Request \(file descriptor \d+\): (\S+ \S+)", self.process.output())
