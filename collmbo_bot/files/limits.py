"""How large a file may be, and what to say of one that is larger."""

FILE_BYTES = 50_000_000
UNPACKED_BYTES = 500_000_000
TEXT_CHARACTERS = 50_000_000
PIXELS = 120_000_000
PDF_PAGES = 5_000
# For one conversion.
MEMORY_BYTES = 1_500_000_000
SECONDS = 90
# In one conversation, the newest.
FILES = 50
# How much of a text the model sees before it has to page.
SHOWN_CHARACTERS = 40_000

TOO_LARGE = f"It is over {FILE_BYTES // 10**6} MB. Attach a part of it."
TOO_LARGE_UNPACKED = "It is too large once unpacked. Attach a part of it."
ENCRYPTED = "It is protected by a password. Attach a copy without one."
DAMAGED = "It is damaged or incomplete. Save it again, and attach that."
UNKNOWN_KIND = (
    "It is not plain text, a PDF, a spreadsheet or a common image. Save it as PDF, CSV, JPEG or UTF-8 text."
)
