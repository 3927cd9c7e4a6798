"""The website's search, in a browser that has no network, on pages that are opened as files."""

import re
import sys

import pytest

pytestmark = pytest.mark.slow

pytest.importorskip("myst_nb", reason="needs the site extra")
pytest.importorskip("transformers", reason="needs the libraries extra")

from tests.browser.real_errors import real_tracebacks  # noqa: E402
from tools import lessons  # noqa: E402
from tools.site.errors import read_entries  # noqa: E402

ENTRIES = read_entries((lessons.ROOT / "docs/troubleshooting.md").read_text("utf-8"))
STACK_ERROR = (
    "RuntimeError: stack expects each tensor to be equal size, "
    "but got [3, 375, 500] at entry 0 and [3, 281, 300] at entry 1"
)


@pytest.fixture(scope="module")
def find(site, browser):
    """A function from a query to its results. It loads no page, so a test can ask hundreds."""
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto((site / "search.html").as_uri(), timeout=90_000)
        yield lambda query: page.evaluate("query => siteSearch.search(query)", query)


def titles(found):
    return [entry["title"] for entry in found["entries"]]


def paste(page, text):
    """Search as a reader does, and return the results."""
    page.locator(".search-button__button:visible").first.click()
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")
    page.locator(".search-summary", has_text=re.compile(r"\S")).wait_for()
    return page.locator("ul.search li")


def test_each_quoted_message_finds_its_own_entry_first(find):
    wrong = []
    for entry in ENTRIES:
        for message in entry.messages:
            found = titles(find(message.replace("...", "7")))
            if found[:1] != [entry.title]:
                wrong.append((message, found))
    assert wrong == []


@pytest.mark.skipif(sys.platform != "linux", reason="quotes the messages of Linux")
def test_a_real_traceback_finds_the_entry_of_its_most_exact_error(find):
    wrong = []
    for whole, message in real_tracebacks():
        found = titles(find(whole))
        if "signal: Bus error" in whole:
            expected = "Too little shared memory"
        elif "signal: Killed" in whole:
            expected = "Memory grows until a worker is killed"
        else:
            last_error = re.split(r"\n(?=\w+Error: )", message)[-1]
            expected = next(iter(titles(find(last_error))), None)
        if found[:1] != [expected]:
            wrong.append((message, found))
    assert wrong == []


def test_the_code_in_a_notebooks_traceback_is_not_taken_for_its_error(find):
    pasted = f"""RuntimeError        Traceback (most recent call last)
File ~/torch/utils/data/_utils/collate.py:207, in collate(batch)
    206     raise RuntimeError("each element in list of batch should be of equal size")
    207 except StopIteration:
--> 208 return torch.stack(batch, 0, out=out)
{STACK_ERROR}"""
    assert titles(find(pasted)) == ["Samples of different sizes do not stack"]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (STACK_ERROR, "The photos have different sizes"),
        ("expected input[4, 1, 96, 96] to have 3 channels, but got 1 channels", "greyscale"),
        ("result type Float can't be cast to the desired output type Long", "labels are integers"),
        ("RuntimeError: mat1 and mat2 shapes cannot be multiplied (8x9 and 7x2)", "not the loader"),
        ("CUDA out of memory", "not the loader"),
        ("class imbalance", "classes are rare"),
        ("data leakage", "Related rows"),
        ("low gpu usage", "take turns"),
        ("my pictures all have different resolutions", "The photos have different sizes"),
        ("dataloader freezes on windows", "cannot import"),
        ("RAM keeps climbing", "own copy"),
        ("inbalanced classes", "classes are rare"),
        ("llm keeps generating after the answer", "end token"),
        ("dataset too big for ram", "buffer is small"),
    ],
)
def test_the_likeliest_cause_comes_first(find, query, cause):
    assert cause in find(query)["entries"][0]["causes"][0]


@pytest.mark.parametrize(
    "query",
    [
        "AttributeError: 'dict' object has no attribute 'eval'",
        "AttributeError: 'Sequential' object has no attribute 'classes'",
        "KeyError: 'state_dict'",
        "FileNotFoundError: [Errno 2] No such file or directory: 'model.pth'",
        "TypeError: forward() takes 2 positional arguments but 3 were given",
        "RuntimeError: CUDA error: invalid device ordinal",
        "ValueError: optimizer got an empty parameter list",
        "learning rate scheduler",
    ],
)
def test_an_unrelated_query_gets_no_entry(find, query):
    assert titles(find(query)) == []


def test_a_public_name_finds_its_reference_and_a_topic_its_lesson(find):
    api = (lessons.ROOT / "docs/site/api.md").read_text("utf-8")
    paths = re.findall(r"^\.\. (?:auto\w+|py:\w+):: ([\w.]+)", api, re.M)
    assert "course_utils.diagnose" in paths
    for path in paths:
        name = path.split(".")[-1]
        assert find(path)["names"][0]["address"] == f"api.html#{path}"
        assert find(f"{name}()")["names"][0]["title"].endswith(f".{name}")
    assert find("ragged-shape")["names"][0]["address"] == "docs/codes.html#ragged-shape"
    assert find("cutmix")["sections"][0]["address"].endswith("11_samplers.html#mixup-and-cutmix")


def test_a_long_traceback_leads_to_a_fix_that_fits_a_phone(site, page):
    page.context.set_offline(True)
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto((site / "docs/diagnose.html").as_uri())
    results = paste(page, f"{STACK_ERROR}\n" + "frame #1: c10::Error in libc10.so\n" * 300)
    assert "?" not in page.url  # A server would refuse so long an address.
    results.first.get_by_role("link").click()
    entry = page.locator("tr:has(:target)")
    assert "v2.Resize((224, 224))" in entry.inner_text()
    sticks_out = """parts => parts
        .filter(e => e.getBoundingClientRect().right > innerWidth || e.scrollWidth > e.clientWidth)
        .map(e => e.textContent)"""
    assert page.locator("table.entry :is(pre, li)").evaluate_all(sticks_out) == []


def test_a_query_stays_text_and_finding_nothing_says_where_to_go(site, page):
    markup = "<zzxq zzxq=zzxq>"
    page.goto((site / "search.html").as_uri())
    assert paste(page, markup).count() == 0
    assert page.locator("zzxq").count() == 0
    assert page.locator(".bd-search-container [name=q]").input_value() == markup
    page.locator("#search-results").get_by_role("link", name="diagnose(loader)").click()
    page.wait_for_url("**/docs/diagnose.html")
