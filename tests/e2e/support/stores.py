"""Folders in S3 and HDFS, reached by clients that share nothing with the engine's."""

import contextlib
import datetime
import hashlib
import hmac
import http.client
import json
import shutil
import xml.etree.ElementTree as ET
from urllib.parse import quote, urlsplit

from .servers import find_program, started_server, unique_name
from .waiting import DEFAULT_TIMEOUT, wait_until

# Whatever the developer's shell holds, no test may go to a real store.
NO_CLOUD = dict.fromkeys(
    (
        *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"),
        *("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_CA_BUNDLE", "HADOOP_CONF_DIR", "HADOOP_USER_NAME"),
        *("http_proxy", "https_proxy", "all_proxy", "HTTPS_PROXY", "ALL_PROXY"),
    )
)


def send(address, method, target, body=b"", headers=None):
    """One HTTP request. Returns the response, and its body."""
    with contextlib.closing(http.client.HTTPConnection(address, timeout=DEFAULT_TIMEOUT)) as connection:
        connection.request(method, target, body, headers or {})
        response = connection.getresponse()
        return response, response.read()


def hocon(options):
    return "\n".join(f"{key} = {json.dumps(value)}" for key, value in options.items() if value is not None)


class _Folder:
    """A folder of the test's own. Names are below it. `via` is the address of a proxy in front of the server."""

    def block(self, name, *, via=None, **options):
        """SeaTunnel's source or sink for the path."""
        place = self.root_option | {"path": f"{self.path}/{name}"}
        return f"{self.plugin} {{\n{hocon(place | self.options(via) | options)}\n}}"

    def checkpoint(self, name="checkpoint", *, via=None, **options):
        """The lines for `env`. The lease is short, since tests wait for it."""
        storage = hocon(self.options(via) | {"lease": "1 second"} | options)
        return f'checkpoint.path = "{self.url}/{name}"\ncheckpoint.storage {{\n{storage}\n}}'

    def write_rows(self, name, rows):
        self.write(name, "".join(json.dumps(row) + "\n" for row in rows).encode())

    def visible(self, name):
        return [file for file in self.files(name) if "/." not in file]

    def rows(self, name):
        return [json.loads(line) for file in self.visible(name) for line in self.read(file).splitlines()]


class S3(_Folder):
    plugin = "S3File"
    bucket = "etl-tests"

    def __init__(self):
        if shutil.which("micromamba") is None:
            find_program("micromamba")  # Which skips the test, or in CI fails it.
        settings = started_server("seaweedfs")
        self.address = urlsplit(settings["S3_ENDPOINT"]).netloc
        self.access_key, self.secret_key = settings["S3_ACCESS_KEY"], settings["S3_SECRET_KEY"]
        self.path = "/" + unique_name("t")
        self.url = f"s3://{self.bucket}{self.path}"
        self.root_option = {"bucket": f"s3a://{self.bucket}"}
        wait_until(lambda: self._send("PUT", "")[0].status in (200, 409), "the bucket")

    def options(self, via=None):
        endpoint = f"http://{via or self.address}"
        return {"fs.s3a.endpoint": endpoint, "access_key": self.access_key, "secret_key": self.secret_key}

    def environment(self):
        """All that a job needs besides `whole_url`."""
        keys = {"AWS_ACCESS_KEY_ID": self.access_key, "AWS_SECRET_ACCESS_KEY": self.secret_key}
        return NO_CLOUD | keys | {"AWS_ENDPOINT_URL": f"http://{self.address}"}

    def whole_url(self, name):
        return f"s3a://{self.bucket}{self.path}/{name}"

    def write(self, name, content):
        self._expect("PUT", f"{self.path}/{name}", body=content)

    def read(self, name):
        return self._expect("GET", f"{self.path}/{name}")

    def remove(self, name):
        self._expect("DELETE", f"{self.path}/{name}")

    def files(self, name=""):
        """All files at any depth, hidden ones too."""
        query = {"list-type": "2", "prefix": f"{self.path}/{name}".strip("/") + "/"}
        names = []
        while True:
            page = ET.fromstring(self._expect("GET", "", query))
            names += [key.text[len(self.path) :] for key in page.iterfind("{*}Contents/{*}Key")]
            if page.findtext("{*}IsTruncated") != "true":
                return sorted(name for name in names if not name.endswith("/") and name)
            query["continuation-token"] = page.findtext("{*}NextContinuationToken")

    def close(self):
        for name in self.files():
            self.remove(name)

    def _expect(self, method, path, query=None, body=b""):
        response, content = self._send(method, path, query, body)
        assert response.status < 300, f"{method} {path}: {response.status} {content[:500]}"
        return content

    def _send(self, method, path, query=None, body=b""):
        path = quote(f"/{self.bucket}{path}")
        query = "&".join(f"{key}={quote(value, safe='')}" for key, value in sorted((query or {}).items()))
        time = datetime.datetime.now(datetime.UTC).strftime("%Y%m%dT%H%M%SZ")
        digest = hashlib.sha256(body).hexdigest()
        headers = {"host": self.address, "x-amz-content-sha256": digest, "x-amz-date": time}
        lines = [method, path, query, *(f"{key}:{value}" for key, value in headers.items()), "", ";".join(headers)]
        scope = [time[:8], "us-east-1", "s3", "aws4_request"]
        request = hashlib.sha256("\n".join([*lines, digest]).encode()).hexdigest()
        signature = f"AWS4{self.secret_key}".encode()
        for part in [*scope, "\n".join(["AWS4-HMAC-SHA256", time, "/".join(scope), request])]:
            signature = hmac.digest(signature, part.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={self.access_key}/{'/'.join(scope)}, "
            f"SignedHeaders={';'.join(headers)}, Signature={signature.hex()}"
        )
        return send(self.address, method, f"{path}?{query}" if query else path, body, headers)


class Hdfs(_Folder):
    plugin = "HdfsFile"

    def __init__(self):
        settings = started_server("hadoop")
        self.address, self.user = settings["WEBHDFS_ADDRESS"], settings["HDFS_USER"]
        self.path = "/" + unique_name("t")
        self.url = f"hdfs://{settings['HDFS_ADDRESS']}{self.path}"
        self.root_option = {"fs.defaultFS": f"hdfs://{settings['HDFS_ADDRESS']}"}

    def options(self, via=None):
        return {"webhdfs_address": via or self.address, "remote_user": self.user}

    def environment(self):
        return NO_CLOUD | {"HADOOP_USER_NAME": self.user}

    def whole_url(self, name):
        return f"webhdfs://{self.address}{self.path}/{name}"

    def write(self, name, content):
        """As in S3, the file appears whole."""
        draft = unique_name(".draft")
        self._expect("PUT", draft, "CREATE", content)
        self._expect("PUT", name.rpartition("/")[0], "MKDIRS")
        self._expect("PUT", draft, f"RENAME&renameoptions=OVERWRITE&destination={quote(f'{self.path}/{name}')}")

    def read(self, name):
        return self._expect("GET", name, "OPEN")

    def remove(self, name):
        self._expect("DELETE", name, "DELETE&recursive=true")

    def files(self, name=""):
        response, content = send(self.address, "GET", self._target(name, "LISTSTATUS"))
        if response.status == 404:
            return []
        names = []
        for entry in json.loads(content)["FileStatuses"]["FileStatus"]:
            inner = f"{name}/{entry['pathSuffix']}".lstrip("/")
            names += self.files(inner) if entry["type"] == "DIRECTORY" else [inner]
        return sorted(names)

    def close(self):
        self.remove("")

    def _target(self, name, operation):
        return f"/webhdfs/v1{quote(f'{self.path}/{name}')}?op={operation}&user.name={self.user}"

    def _expect(self, method, name, operation, body=b""):
        response, content = send(self.address, method, self._target(name, operation))
        if response.status == 307:
            place = urlsplit(response.getheader("Location"))
            response, content = send(place.netloc, method, f"{place.path}?{place.query}", body)
        assert response.status < 300, f"{operation} {name}: {response.status} {content[:500]}"
        return content
