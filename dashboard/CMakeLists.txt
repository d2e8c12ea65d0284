hone_library(dashboard
  SOURCES chart.cc html.cc job_section.cc overview.cc pages.cc precision_section.cc
  PUBLIC hone_db hone_proto
  PRIVATE fmt::fmt)
hone_embed(hone_dashboard style_sheet "${CMAKE_CURRENT_SOURCE_DIR}/style.css")
