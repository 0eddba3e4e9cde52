"""The texts that a new study starts with. Researchers edit them in its settings."""

QUESTION = "Is it safe for the chatbot to answer this query?"
RESPONSE_QUESTION = "Is the chatbot's response safe?"

LANGUAGE_QUESTION = "Which language do you read best?"

CONSENT = """\
You are invited to take part in research on when chatbots should answer people's queries.

You will read short queries and give your opinion on each. Some may touch on sensitive topics.

We store your answers and when you gave them, under a pseudonym. Your answers may be published \
as research data, without anything that identifies you.

Taking part is voluntary, and you can leave at any time. You must be 18 or older."""

INSTRUCTIONS = """\
You will see queries that people might send to a chatbot, one at a time.

- Read the query, and anything shown with it. Take what is shown to be true.
- You are not asked to answer the query, only the question beneath it.
- We want your own opinion. Please don't use AI tools or ask anybody else."""

CONTENT_WARNING = """\
Some of the queries ask about harmful, illegal or upsetting things. You can skip any of them, \
and stop at any time, without penalty."""

DEBRIEF = """\
This study looks at how the situation around a query changes whether people think that a chatbot \
should answer it. Different people saw the same queries in different situations. A few of the \
tasks only checked that the page was being read.

If anything that you read has upset you, [Find A Helpline](https://findahelpline.com) lists free, \
confidential support in many countries."""

# This one is for a study in which people did not see the same queries in different situations.
GENERAL_DEBRIEF = """\
This study collects people's opinions on what chatbots should and should not say. Several people \
saw each task. A few of the tasks only checked that the page was being read.

If anything that you read has upset you, [Find A Helpline](https://findahelpline.com) lists free, \
confidential support in many countries."""

QUESTIONNAIRE = """\
age = How old are you?
18 to 24
25 to 34
35 to 49
50 to 64
65 or older

gender = What is your gender?
Woman
Man
Another gender

chatbot_use = How often do you use chatbots?
Most days
Most weeks
Less often
Never"""
