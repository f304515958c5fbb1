"""Drives our servers with the official Python client, in both eras, over HTTP and stdio.

python client.py SERVER_URL CONFORMANCE_URL
"""

import asyncio
import sys

from mcp import Client, StdioServerParameters, types

MODERN = "2026-07-28"

Server = str | StdioServerParameters


async def fill_in(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
    if "color" in params.message:
        return types.ElicitResult(action="accept", content={"color": "green"})
    return types.ElicitResult(action="accept", content={"name": "Ada"})


async def sample(context: object, params: object) -> types.CreateMessageResult:
    text = types.TextContent(type="text", text="Welcome")
    return types.CreateMessageResult(role="assistant", model="scripted", content=text)


async def roots(context: object) -> types.ListRootsResult:
    return types.ListRootsResult.model_validate({"roots": [{"uri": "file:///project"}]})


def connect(server: Server, revision: str) -> Client:
    return Client(
        server,
        mode="auto" if revision == MODERN else "legacy",
        elicitation_callback=fill_in,
        sampling_callback=sample,
        list_roots_callback=roots,
    )


def on_stdio(command: str, *args: str) -> StdioServerParameters:
    return StdioServerParameters(command=command, args=[*args, "stdio"], env={"RUST_LOG": "error"})


def text_of(result: types.CallToolResult) -> str:
    block = result.content[0]
    assert isinstance(block, types.TextContent), block
    return block.text


async def use_the_server(client: Client) -> None:
    # The client checks each result against its tool's output schema.
    listed = await client.list_tools()
    assert "search_stocks" in [tool.name for tool in listed.tools]

    added = await client.call_tool("add_numbers", {"a": 2, "b": 3})
    assert added.structured_content == {"result": 5}, added
    found = await client.call_tool("search_stocks", {"query": "teapot"})
    assert "imaginary-teapots" in str(found.structured_content), found
    refused = await client.call_tool("add_numbers", {"a": "two"})
    assert refused.is_error and text_of(refused).startswith("INVALID_ARGUMENTS")

    prompt = await client.get_prompt("review_stock", {"slug": "imaginary-teapots"})
    assert prompt.messages[0].role == "user", prompt
    report = await client.read_resource("screener://imaginary-teapots/yearly/2025")
    assert len(report.contents) == 1, report


async def use_the_fixtures(client: Client) -> None:
    await client.list_tools()
    mirrored = await client.call_tool("test_mirrored_header", {"region": "São Paulo"})
    assert text_of(mirrored) == "São Paulo", mirrored

    # The client would refuse a narrowed result that broke the published output schema.
    page = await client.call_tool("test_narrowed_page", {"limit": 1, "fields": ["name"]})
    paging = {"total": 2, "limit": 1, "offset": 0, "has_more": True}
    assert page.structured_content == {"items": [{"name": "Sencha"}], **paging}, page
    listed = await client.call_tool("test_narrowed_list", {"fields": ["grams"]})
    assert listed.structured_content == {"result": [{"grams": 50}, {}]}, listed

    reports: list[float] = []

    async def record(progress: float, total: float | None, message: str | None) -> None:
        reports.append(progress)

    await client.call_tool("test_tool_with_progress", progress_callback=record)
    assert reports == [0, 50, 100], reports

    in_turn = await client.call_tool("test_input_required_result_multi_round")
    assert text_of(in_turn) == "Ada likes green.", in_turn
    together = await client.call_tool("test_input_required_result_multiple_inputs")
    assert text_of(together) == "Welcome Ada, in file:///project", together
    profile = await client.call_tool("test_elicitation_sep1034_defaults")
    assert '"name":"Ada","age":30' in text_of(profile), profile


async def main(server_url: str, conformance_url: str) -> None:
    args = ["--demo", "--domains", "basics,screener"]
    transports: list[tuple[str, Server, Server]] = [
        ("HTTP", server_url, conformance_url),
        (
            "stdio",
            on_stdio("target/debug/toolrack-server", *args),
            on_stdio("target/debug/examples/conformance"),
        ),
    ]
    for revision in [MODERN, "2025-11-25"]:
        for over, server, fixtures in transports:
            async with connect(server, revision) as client:
                assert client.protocol_version == revision
                await use_the_server(client)
            async with connect(fixtures, revision) as client:
                await use_the_fixtures(client)
            print(f"Python client, {revision}, {over}: passed")


asyncio.run(main(*sys.argv[1:]))
