import pytest

from install.prefixes import shell


@pytest.fixture(scope="session")
def built_example(prefix):
    def make(name):
        folder = prefix.parent / name
        shell("cmake", "-S", prefix / "share/gradpipe/examples" / name, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
        shell("cmake", "--build", folder)
        return folder

    return make
