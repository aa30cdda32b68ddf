restep_library(report restep_containers restep_inspect restep_mc restep_object restep_occupancy restep_rules
               restep_support restep_verify)

# The page's parts are files of their own kinds, and become strings here.
foreach(kind html css js)
  file(READ diff/page.${kind} ${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS diff/page.${kind})
endforeach()
file(CONFIGURE OUTPUT page.inc @ONLY CONTENT [[
constexpr char pageHtml[] = R"page(@html@)page";
constexpr char pageCss[] = R"page(@css@)page";
constexpr char pageJs[] = R"page(@js@)page";
]])
target_include_directories(restep_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
