"""The part of GitHub's REST API that `dgm serve` uses, on loopback."""

import json
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlencode, urlsplit

PAGE = 2


class StandIn(ThreadingHTTPServer):
    """`faults` holds, by method, the (status, headers, message) of its next answers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.pulls, self.comments, self.faults = {}, defaultdict(list), defaultdict(list)
        self.seen = []
        self.after_comment = lambda: None
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def open(self, number, commit, branch="proposals/a/b", **more):
        head, base = {"sha": commit, "ref": branch}, {"ref": "main"}
        self.pulls[number] = {"number": number, "state": "open", "head": head, "base": base, **more}
        return self.pulls[number]


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        server, url = self.server, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        server.seen.append((self.command, url.path))
        if server.faults[self.command]:
            status, headers, message = server.faults[self.command].pop(0)
            return self.send(status, {"message": message}, headers)
        if self.headers["Authorization"] != "Bearer token":
            return self.send(401, {"message": "Bad credentials"})
        match self.command, *url.path.removeprefix("/repos/lab/problem/").split("/"):
            case "GET", "pulls":
                return self.page([p for p in server.pulls.values() if p["state"] == "open"], url)
            case "GET" | "PATCH", "pulls", number:
                server.pulls[int(number)].update(body)
                return self.send(200, server.pulls[int(number)])
            case "GET", "issues", number, "comments":
                return self.page(server.comments[int(number)], url)
            case "POST", "issues", number, "comments":
                server.comments[int(number)].append(body)
                return server.after_comment() or self.send(201, body)
        return self.send(404, {"message": "Not Found"})

    do_GET = do_POST = do_PATCH = answer

    def page(self, items, url):
        query = dict(parse_qsl(url.query))
        number = int(query.get("page", 1))
        following = f"{self.server.address}{url.path}?{urlencode({**query, 'page': number + 1})}"
        links = {"Link": f'<{following}>; rel="next"'} if number * PAGE < len(items) else {}
        self.send(200, items[(number - 1) * PAGE : number * PAGE], links)

    def send(self, status, value, headers=None):
        data = json.dumps(value).encode()
        self.send_response(status)
        for name, text in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(text))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
