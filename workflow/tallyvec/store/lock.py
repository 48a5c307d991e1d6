"""One run at a time may change a folder. It takes an OS lock on a local disk, and elsewhere a renewed lease.

filelock's soft locks need a local path, and fsspec has no locks, so the lease is written here.
"""

import contextlib
import errno
import os
import platform
import secrets
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import filelock

from tallyvec.errors import BusyError, StorageError, warn
from tallyvec.store.documents import Json, find_document, seal, write_document
from tallyvec.store.folder import Store
from tallyvec.store.layout import HOLDER, LEASES, LOCK

_NETWORK_LAG_PAUSES = (0, 0.1, 0.9, 2.5)  # seconds; NFS keeps a new file's attributes for three
_ENOTSUPP = 524  # the kernel's own code, which Lustre returns when it is mounted without flock
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, _ENOTSUPP)
_RANDOM_NUMBERS = 1 << 40  # so many that two runs never draw the same


def timestamp(seconds: float | None = None) -> str:
    return datetime.fromtimestamp(seconds or time.time(), UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


class FolderLock:
    """This process has the folder's lock for as long as `check` passes."""

    def __init__(self, store: Store, lease: "_Lease | None") -> None:
        self.token = os.urandom(8).hex()
        self.is_announced = False  # whether the folder's holder file names this process
        self._store = store
        self._lease = lease

    def check(self) -> None:
        """Raise if another run has taken the lock, as it may when a lease ran out while this machine slept."""
        if self._lease:
            if time.time() > self._lease.safe_until:
                self._lease.renew()
        elif self.is_announced and (holder := find_document(self._store, HOLDER)) and holder["token"] != self.token:
            raise BusyError(
                f"Another run has taken {self._store!r} ({describe(holder)}): this filesystem's locks do not reach "
                "other machines. Wait for that run, then run again."
            )


@contextlib.contextmanager
def locked(store: Store, lease_seconds: float = 60, *, when_full: bool = False) -> Iterator[FolderLock]:
    """Lock the folder, or raise BusyError. With `when_full`, go on even if the holder's name cannot be written."""
    me = {"host": platform.node(), "pid": os.getpid(), "since": timestamp()}
    with contextlib.ExitStack() as stack:
        lock = _take_os_lock(store)
        if lock:
            stack.callback(lock.release)
        taken = FolderLock(store, None if lock else stack.enter_context(_Lease(store, me, lease_seconds)))
        with contextlib.suppress(StorageError) if when_full else contextlib.nullcontext():
            write_document(store, HOLDER, me | {"token": taken.token})
            taken.is_announced = True
        try:
            yield taken
        finally:
            with contextlib.suppress(StorageError, BusyError):
                taken.check()
                store.delete([HOLDER])


def current_holder(store: Store) -> Json | None:
    """Return the host, pid and start of the live run that has the lock, if there is one."""
    if lease := _last_lease(store)[1]:
        return lease if _is_live(lease) else None
    holder = find_document(store, HOLDER, Json)
    try:
        if holder and (lock := _take_os_lock(store, timeout=0)):
            lock.release()
    except BusyError:
        return holder
    except StorageError:
        pass
    return None


def is_locked_by(store: Store, token: str) -> bool:
    """Return whether the run with this token has the lock, by which a worker knows that it sees the right folder."""
    for pause in _NETWORK_LAG_PAUSES if store.is_local else (0,):
        time.sleep(pause)
        if (find_document(store, HOLDER, Json) or {}).get("token") == token:
            return True
    return False


def describe(holder: Json | None) -> str:
    return f"process {holder['pid']} on {holder['host']}, since {holder['since']}" if holder else "just started"


def _take_os_lock(store: Store, timeout: float = 0.5) -> filelock.BaseFileLock | None:
    """Take the lock, or return None if the filesystem has none. The timeout outwaits `status`, which takes it too."""
    if not store.is_local:
        return None
    lock = filelock.FileLock(f"{store.url}/{LOCK}", timeout=timeout, fallback_to_soft=False)
    try:
        os.makedirs(store.url, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise BusyError(
            f"{store!r} is held by another run ({describe(find_document(store, HOLDER, Json))}). "
            "Wait for it, stop it, or choose another output."
        ) from None
    except NotImplementedError:
        return None
    except OSError as error:
        if error.errno in _NO_LOCKS:
            return None
        raise store.failure("write", LOCK, error) from None
    return lock


def _lease_key(number: int) -> str:
    return f"{LEASES}/{number}.json"


def _lease_numbers(store: Store) -> set[int]:
    return {int(key.removeprefix(f"{LEASES}/").partition(".")[0]) for key in store.listing(LEASES)}


def _last_lease(store: Store) -> tuple[int, Json | None]:
    number = max(_lease_numbers(store), default=0)
    return number, find_document(store, _lease_key(number)) if number else None


def _is_live(lease: Json | None) -> bool:
    return lease is not None and lease["expires"] > time.time()


class _Lease:
    """Leases are numbered, and the next number can be created only once, so two runs cannot both take over."""

    def __init__(self, store: Store, holder: Json, seconds: float) -> None:
        self._store = store
        self._holder = holder | {"claim": os.urandom(8).hex()}
        self._seconds = seconds
        self._ended = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
        self.safe_until = time.time() + seconds / 2

    def __enter__(self) -> "_Lease":
        last, lease = _last_lease(self._store)
        self._number = last + 1
        if _is_live(lease) or not self._claim():
            lease = _last_lease(self._store)[1]
            raise BusyError(
                f"{self._store!r} is held by another run ({describe(lease)}). If that run is dead, its lease ends "
                f"at {timestamp(lease['expires'] if lease else None)}: run again after that."
            )
        self._store.delete(key for key in self._store.listing(LEASES) if key != _lease_key(self._number))
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._renewer.join()
        with contextlib.suppress(StorageError):
            self._write(-self._seconds)

    def renew(self) -> None:
        asked = time.time()
        self._write(self._seconds)
        if max(_lease_numbers(self._store), default=0) != self._number:
            self.safe_until = 0
            lease = _last_lease(self._store)[1]
            raise BusyError(f"This run's lease on {self._store!r} ran out, and another took it ({describe(lease)}).")
        self.safe_until = asked + self._seconds / 2

    def _claim(self) -> bool:
        """Try to take the lease. Rivals each write first and then look for the other, so at least one gives way."""
        tried = self._number
        try:
            if not self._create():
                return False
        except NotImplementedError:
            warn(
                f"{self._store!r} does not honour conditional writes. Two runs on it are kept apart only if it lists a "
                "file as soon as that is written, and two that start at the same moment may both be refused."
            )
            self._number += 1 + secrets.randbelow(_RANDOM_NUMBERS)  # so that no taker overwrites another's lease
            self._write(self._seconds)
        own = {tried, self._number}
        others = _lease_numbers(self._store) - own
        if any(other > self._number or _is_live(find_document(self._store, _lease_key(other))) for other in others):
            self._store.delete(map(_lease_key, own))
            return False
        return True

    def _create(self) -> bool:
        """Create the lease, unless another run has its number. Raise NotImplementedError if the store cannot tell."""
        key = _lease_key(self._number)
        if not self._store.create(key, self._content(self._seconds)):
            found = find_document(self._store, key, Json) or {}
            return found.get("claim") == self._holder["claim"]  # a retry may meet the first try, whose answer was lost
        if self._store.create(key, self._content(self._seconds)):  # the store ignores the condition
            raise NotImplementedError
        return True

    def _write(self, seconds: float) -> None:
        self._store.write(_lease_key(self._number), self._content(seconds))

    def _content(self, seconds: float) -> bytes:
        return seal(_lease_key(self._number), self._holder | {"expires": time.time() + seconds})

    def _keep_renewing(self) -> None:
        while not self._ended.wait(self._seconds / 4):
            with contextlib.suppress(StorageError, BusyError):  # `FolderLock.check` reports these, in the run's thread
                self.renew()
