"""A quick, cautious estimate of how many tokens a text takes."""


def estimate_tokens(text: str) -> int:
    # Three bytes of UTF-8 are one Japanese character, or a little less than one English token.
    return len(text.encode(errors="replace")) // 3 + 1
