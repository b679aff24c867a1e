"""OpenAI's vector store search, on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def vector_stores(**stores):
    """Each store is a list of passages. Gives the base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            query = json.loads(self.rfile.read(int(self.headers["content-length"])))["query"]
            passages = stores.get(self.path.split("/")[-2])
            hits = [
                {"file_id": "f", "filename": "a.md", "score": 1, "content": [{"type": "text", "text": text}]}
                for text in passages or ()
                if query in text
            ]
            found = {"object": "vector_store.search_results.page", "search_query": query, "data": hits}
            refusal = {"error": {"message": f"No such store for {self.headers['authorization']}"}}
            body = json.dumps(refusal if passages is None else found).encode()
            self.send_response(404 if passages is None else 200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()
