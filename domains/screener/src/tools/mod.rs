//! What the model can call. One tool a file.

mod get_available_stocks;
mod get_latest_quarter_details;
mod get_stock_report;
mod list_stock_reports;
mod render_stock_report;
mod search_stocks;
