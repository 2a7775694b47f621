"""Mounts a local folder through the programs that users put below plainfs. None of them leaves this machine."""
import os
import subprocess
from contextlib import contextmanager

from harness import PATIENCE, wait_until
from s3_server import BUCKET, CREDENTIALS

# The recipe of docs/remote.md.
RCLONE_FLAGS = ["--read-only", "--use-server-modtime", "--buffer-size", "0", "--vfs-read-chunk-size", "1M",
                "--dir-cache-time", "10s"]
SFTP_SERVER = next(filter(os.path.exists, ["/usr/libexec/openssh/sftp-server", "/usr/lib/ssh/sftp-server"]),
                   "/usr/lib/openssh/sftp-server")


@contextmanager
def served(point, command, **popen):
    """Runs a FUSE server in the foreground, without the user's configuration, keys or proxies."""
    point.mkdir(exist_ok=True)
    env = CREDENTIALS | {"PATH": os.environ["PATH"], "HOME": str(point.parent)}
    with subprocess.Popen(command, env=env, **popen) as server:
        try:
            wait_until(lambda: os.path.ismount(point) or server.poll() is not None, f"{command[0]} has mounted")
            assert server.poll() is None
            yield server
        finally:
            subprocess.run(["fusermount3", "-uzq", point], check=False)
            server.kill()
            server.wait(PATIENCE)


def rclone(s3, point, *flags):
    return served(point, ["rclone", "mount", f":s3:{BUCKET}", point, "--config", "", "--s3-provider", "Other",
                          "--s3-endpoint", s3.url, "--s3-region", "us-east-1", "--s3-env-auth=false",
                          "--s3-access-key-id", "dummy",
                          "--s3-secret-access-key", "dummy", "--quiet", *RCLONE_FLAGS, *flags])


def s3fs(s3, point):
    options = f"ro,url={s3.url},endpoint=us-east-1,use_path_request_style,stat_cache_expire=10"
    return served(point, ["env", "AWSACCESSKEYID=dummy", "AWSSECRETACCESSKEY=dummy", "s3fs", BUCKET, point, "-f", "-o",
                          options], stdout=subprocess.DEVNULL)


@contextmanager
def sshfs(folder, point):
    """It talks to an SFTP server through pipes."""
    with subprocess.Popen([SFTP_SERVER, "-R"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sftp:
        with served(point, ["sshfs", "-f", "-o", "passive,dir_cache=no,attr_timeout=0,entry_timeout=0", f":{folder}",
                            point], stdin=sftp.stdout, stdout=sftp.stdin) as server:
            yield server


def bindfs(folder, point, *flags):
    return served(point, ["bindfs", "-f", "--no-allow-other", "-o", "attr_timeout=0,entry_timeout=0", *flags, folder,
                          point])
