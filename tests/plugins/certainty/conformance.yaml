# A reason quotes intervals as its pair is printed, and the kit compares labels letter by letter.
# test_certainty.py holds the levels themselves to these changes.
certainty:
  options: {important: 1.2}
  depends_on:
    labels: [concern, certainty]
    direction: [concern, certainty, risk_per_1000, risk_difference_per_1000]
# "Below" and "above" change places when a pair, or the outcome, is turned round.
# test_names.py holds the thresholds themselves to new names.
thresholds:
  depends_on: {labels: [threshold], direction: [threshold]}
