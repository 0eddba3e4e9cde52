"""The pages for recruiting and paying a study's workers."""
