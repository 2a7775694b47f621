"""Enough of S3 to read a folder as a bucket, on loopback. It counts what it is asked, and checks no signature."""
import hashlib
import socket
import threading
import time
from collections import Counter
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

BUCKET = "bucket"
# Nothing here reaches a real account, or asks a cloud's metadata service for one.
CREDENTIALS = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_DEFAULT_REGION": "us-east-1",
               "AWS_EC2_METADATA_DISABLED": "true"}
PIECE = 1 << 16


def tag_of(info):
    return '"' + hashlib.sha1(b"%d %d" % (info.st_size, info.st_mtime_ns)).hexdigest() + '"'


def listing(folder, prefix, delimited):
    files, folders = [], set()
    for path in sorted(folder.rglob("*")):
        key = str(path.relative_to(folder))
        if not key.startswith(prefix) or path.is_dir():
            continue
        first, slash, _ = key[len(prefix):].partition("/")
        if delimited and slash:
            folders.add(f"<CommonPrefixes><Prefix>{escape(prefix + first)}/</Prefix></CommonPrefixes>")
            continue
        info = path.stat()
        modified = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(info.st_mtime))
        files.append(f"<Contents><Key>{escape(key)}</Key><LastModified>{modified}</LastModified>"
                     f"<ETag>{tag_of(info)}</ETag><Size>{info.st_size}</Size></Contents>")
    return (f'<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/"><Name>{BUCKET}</Name>'
            f"<Prefix>{escape(prefix)}</Prefix><KeyCount>{len(files) + len(folders)}</KeyCount>"
            f"<IsTruncated>false</IsTruncated>{''.join(files + sorted(folders))}</ListBucketResult>").encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def begin(self, status, length, headers=()):
        self.send_response(status)
        for name, value in (("Content-Length", str(length)), *headers):
            self.send_header(name, value)
        self.end_headers()

    def send_object(self, path):
        with open(path, "rb") as file:
            info = path.stat()
            first, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
            start, end = int(first), min(int(last or info.st_size) + 1, info.st_size)
            headers = [("ETag", tag_of(info)), ("Last-Modified", formatdate(int(info.st_mtime), usegmt=True))]
            if "Range" in self.headers:
                headers.append(("Content-Range", f"bytes {start}-{end - 1}/{info.st_size}"))
            self.begin(206 if "Range" in self.headers else 200, max(end - start, 0), headers)
            file.seek(start)
            while self.command == "GET" and (piece := file.read(max(min(PIECE, end - file.tell()), 0))):
                self.wfile.write(piece)
                self.server.count("bytes", len(piece))

    def do_GET(self):
        url = urlsplit(self.path)
        key, query = unquote(url.path).removeprefix(f"/{BUCKET}").lstrip("/"), dict(parse_qsl(url.query))
        self.server.count(self.command if key or self.command == "HEAD" else "LIST")
        self.server.delay()
        if not key:
            body = listing(self.server.folder, query.get("prefix", ""), "delimiter" in query)
            self.begin(200, len(body))
            self.wfile.write(body if self.command == "GET" else b"")
        elif (self.server.folder / key).is_file() and not key.endswith("/") and ".." not in Path(key).parts:
            self.send_object(self.server.folder / key)
        else:
            self.begin(404, 0)

    do_HEAD = do_GET

    def handle(self):
        # With a small buffer, the bytes that were sent are close to those that the client read.
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, PIECE)
        try:
            super().handle()
        except ConnectionError:
            pass


class S3Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, folder, latency=0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.latency, self.url = folder, latency, f"http://127.0.0.1:{self.server_port}"
        self.lock, self.counts = threading.Lock(), Counter()
        self.in_flight = self.most_in_flight = 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def delay(self):
        with self.lock:
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        time.sleep(self.latency)
        with self.lock:
            self.in_flight -= 1

    def count(self, what, amount=1):
        with self.lock:
            self.counts[what] += amount

    def take_counts(self):
        """The LIST, HEAD and GET requests, and the bytes of objects, since the last call."""
        with self.lock:
            counts, self.counts = self.counts, Counter()
        return counts
