"""Keywords given as recordings: enrolment files, and the templates that are made of them."""
