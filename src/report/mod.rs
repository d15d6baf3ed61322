//! Results as text, JSON, CSV and HTML.
