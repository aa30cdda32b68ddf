restep_library(diff restep_cost restep_decode restep_report)

# The page's parts are files of their own kinds, and become strings here.
foreach(kind html css js)
  file(READ page.${kind} ${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.${kind})
endforeach()
file(CONFIGURE OUTPUT page.inc @ONLY CONTENT [[
constexpr char pageHtml[] = R"page(@html@)page";
constexpr char pageCss[] = R"page(@css@)page";
constexpr char pageJs[] = R"page(@js@)page";
]])
target_include_directories(restep_diff PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
