"""What several of the browser's tests measure."""

import re

SCROLLING = "elements => elements.filter(e => e.scrollWidth > e.clientWidth + 1).length"


def pages_in(pdf):
    return len(re.findall(rb"/Type /Page\b", pdf))
