"""Installing from a build, from the packages and from git, outside the checkout."""

import shutil

import pytest

from harness import ROOT
from install.prefixes import assert_does_the_main_job, shell

pytestmark = pytest.mark.heavy


def test_a_moved_prefix_works_and_names_no_path_of_its_own(prefix, tmp_path):
    assert_does_the_main_job(prefix, tmp_path)
    for path in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert str(prefix.parent) not in path.read_text() and str(ROOT) not in path.read_text()


def test_the_tarball(build, tmp_path):
    shell("cpack", "--config", build / "CPackConfig.cmake", "-G", "TGZ", cwd=tmp_path)
    (tarball,) = tmp_path.glob("gradpipe-*.tar.gz")
    shell("tar", "-xf", tarball, cwd=tmp_path)
    assert_does_the_main_job(tmp_path / tarball.name.removesuffix(".tar.gz"), tmp_path)


def test_the_debian_package(build, tmp_path):
    if not (shutil.which("dpkg-shlibdeps") and shutil.which("file")) or (ROOT / ".env").exists():
        pytest.skip("needs dpkg-dev and file, and a build against Debian's libraries")
    shell("cpack", "--config", build / "CPackConfig.cmake", "-G", "DEB", cwd=tmp_path)
    (package,) = tmp_path.glob("gradpipe_*.deb")
    needs = shell("dpkg-deb", "--field", package, "Depends")
    assert "libhdf5" in needs and "libopenblas" in needs and "cuda" not in needs and "nvidia" not in needs
    shell("dpkg-deb", "--extract", package, tmp_path)
    assert_does_the_main_job(tmp_path / "usr", tmp_path)


@pytest.mark.slow
def test_a_clone_builds_without_cuda_and_is_not_needed_afterwards(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    clone = tmp_path / "clone"
    shell("git", "clone", "--depth", "1", ROOT.as_uri(), clone)
    quickly = ["-DGRADPIPE_CUDA=OFF", "-DBUILD_TESTING=OFF", "-DCMAKE_BUILD_TYPE=None"]
    shell(clone / "scripts/install", tmp_path / "prefix", *quickly, GRADPIPE_BUILD=str(clone / "build"))
    shutil.rmtree(clone)
    assert_does_the_main_job(tmp_path / "prefix", tmp_path)


def test_the_man_page_has_every_command_and_option(gp, prefix):
    page = (prefix / "share/man/man1/gradpipe.1").read_text().replace("\\-", "-")
    names = [
        line.split()[0] for line in gp.command("--help").stdout.splitlines() if line[:2] == "  " and line[2] != " "
    ]
    assert len(names) > 30 and all(f"\\fB{name}\\fR" in page for name in names)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("sw", "sweep"),
        ("run tomo_f", "tomo_fbp"),
        ("run tomo_tv --prec", "--precision"),
        ("run tomo_tv --device cp", "cpu"),
        ("run tomo_tv --set wei", "weight="),
        ("run tomo_tv --part", ""),
        ("submit tomo_tv --quiet --part", "--partition"),
        ("ops multis", "multislice"),
    ],
)
def test_completion(prefix, tmp_path, typed, offered):
    script = f"""source {prefix}/share/bash-completion/completions/gradpipe
        COMP_WORDS=({prefix}/bin/gradpipe {typed}) COMP_CWORD={len(typed.split())}
        _gradpipe; echo "${{COMPREPLY[*]}}" """
    assert shell("bash", "-c", script, cwd=tmp_path).strip() == offered


def test_the_embedding_example_builds_with_cmake_and_with_pkg_config(prefix, built_example, tmp_path):
    (configuration,) = prefix.rglob("gradpipe.pc")
    flags = shell("pkg-config", "--cflags", "--libs", configuration).split()
    source = prefix / "share/gradpipe/examples/embed/denoise.c"
    shell("cc", source, *flags, f"-Wl,-rpath,{configuration.parent.parent}", "-o", tmp_path / "denoise")
    for program in [tmp_path / "denoise", built_example("embed") / "denoise"]:
        words = shell(program, "cpu", cwd=tmp_path).split()
        assert float(words[5]) < float(words[3]) / 10
    assert [path.name for path in tmp_path.iterdir()] == ["denoise"]


def test_the_example_of_a_program_gives_its_gradient(built_example, gp):
    views = gp.run({"outputs": {"y": "project(reshape(arange(64) == 27, [1, 8, 8]), [0, 1, 2])"}}).outputs["y"]
    assert float(shell(built_example("embed") / "gradient").split()[-1]) == pytest.approx((views**2).sum(), rel=1e-5)


def test_the_library_offers_only_its_headers_functions_and_cannot_print_or_exit(prefix):
    (library,) = prefix.rglob("libgradpipe.so")
    headers = "".join(path.read_text() for path in (prefix / "include").iterdir())
    offered, used = (
        {line.split()[-1].split("@")[0] for line in shell("nm", "-D", flag, library).splitlines()}
        for flag in ("--defined-only", "--undefined-only")
    )
    assert "gp_execute" in offered and all(f"{name}(" in headers for name in offered)
    assert not used & {"exit", "_exit", "printf", "puts", "putchar", "perror", "stdout"}
