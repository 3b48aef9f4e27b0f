import grimp
import networkx


def test_no_modules_of_the_front_ends_import_each_other_in_a_circle():
    """grimp also counts imports under TYPE_CHECKING and inside functions."""
    imports = grimp.build_graph("dawnline.tui", cache_dir=None)
    graph = networkx.DiGraph(
        (module, imported)
        for module in imports.modules
        for imported in imports.find_modules_directly_imported_by(module)
    )
    assert [each for each in networkx.strongly_connected_components(graph) if len(each) > 1] == []
    # The app reaches every screen, so a screen that imported the app would close a circle.
    screens = imports.find_children("dawnline.tui.console.screens")
    assert screens
    assert screens <= networkx.descendants(graph, "dawnline.tui.console.app")
